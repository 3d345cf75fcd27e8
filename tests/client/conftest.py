from tests.support.commands import endpoint, folder, portal, project, service  # noqa: F401
