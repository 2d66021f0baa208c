"""How a trainer's configuration ends up, given one override. Hydra's part is the real Hydra."""

import ast
import warnings


def through_hydra(config, override):
    """Isaac Lab 2.x."""
    from hydra._internal.config_loader_impl import ConfigLoaderImpl
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from omegaconf import OmegaConf

    tree = OmegaConf.create(config)
    OmegaConf.set_struct(tree, True)
    ConfigLoaderImpl._apply_overrides_to_config(OverridesParser.create().parse_overrides([override]), tree)
    return OmegaConf.to_container(tree, resolve=True)


def through_isaac_lab_3(config, override):
    key, _, text = override.partition("=")
    if not key.startswith(("env.", "agent.")):
        return through_hydra(config, override)
    words = {"true": True, "false": False, "none": None, "null": None}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            value = words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        value = text
    *parents, last = key.split(".")
    node = config
    for parent in parents:
        node = node[parent]
    node[last] = value
    return config
