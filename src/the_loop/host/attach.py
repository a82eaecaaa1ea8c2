"""How a person reaches an agent's pane."""

from the_loop.host.layout import Layout


def attach_command(layout: Layout, item: str) -> list[str]:
    return ["tmux", "-S", str(layout.tmux_socket), "-N", "attach-session", "-t", f"={layout.session_name(item)}"]
