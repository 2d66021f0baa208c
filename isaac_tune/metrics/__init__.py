"""From TensorBoard's event files to a learning curve, and from a curve to a score."""
