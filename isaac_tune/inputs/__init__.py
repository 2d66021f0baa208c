"""Reading what users type: YAML files, units and fields."""
