import typer

from node.commands.common import DEFAULT_CONFIG, Config


def check(config: Config = DEFAULT_CONFIG) -> None:
    """Check the settings, the disk, every peer and the models, and say what to fix."""
    from node.admin.checks import run_checks
    from node.service.settings import load_settings

    settings = load_settings(config)
    typer.echo(f"ok    Settings: {config}")
    passed = True
    for each in run_checks(settings):
        typer.echo(f"{'ok ' if each.passed else 'FIX'}   {each.subject}: {each.words}")
        passed &= each.passed
    if not passed:
        raise typer.Exit(1)
