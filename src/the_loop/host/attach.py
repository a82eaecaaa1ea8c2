"""How a person reaches an agent's pane."""

from the_loop.host.layout import Layout


def attach_command(layout: Layout, item: str) -> list[str]:
    return attach_through(str(layout.tmux_socket), layout.session_name(item))


def attach_through(socket: str, session: str) -> list[str]:
    return ["tmux", "-S", socket, "-N", "attach-session", "-t", f"={session}"]
