from node.commands.common import DEFAULT_CONFIG, Config


def serve(config: Config = DEFAULT_CONFIG) -> None:
    """Run the node: receive studies, measure them and send the results."""
    from node.settings import load_settings

    settings = load_settings(config)

    from node import service

    service.serve(settings)
