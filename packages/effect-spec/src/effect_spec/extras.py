"""What every package says when one of its extras is missing."""

__all__ = ["how_to_install"]


def how_to_install(extra: str, group: str) -> str:
    """The commands that bring an extra, such as `pewam-control[editor]`.

    `group` is the workspace's dependency group that holds it. The package is named by its path,
    since its bare name on an index could be a stranger's.
    """
    return (
        f"In a clone, start the command with `uv run --group {group}`; for another environment, "
        f'run `uv pip install "./packages/{extra}"` from the clone'
    )
