import pytest
from typer.testing import CliRunner

from snnkit.cli import app


@pytest.fixture
def snnkit():
    """Run the command in this process, and give what it printed."""

    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run
