from node.commands.common import DEFAULT_CONFIG, Config


def serve(config: Config = DEFAULT_CONFIG) -> None:
    """Run the node: receive studies, measure them and send the results."""
    from node.service.settings import load_settings

    settings = load_settings(config)

    from node.service import run

    run.serve(settings)
