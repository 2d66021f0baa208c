"""A sweep on Ray: the connection, the nodes, the Trainable and the pool of slots."""
