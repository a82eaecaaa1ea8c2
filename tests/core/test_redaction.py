import pytest

from the_loop.engine.redaction import Redactor, secrets_in


@pytest.mark.parametrize("saved", ["made-up-secret-value", "made-up-secret-value\r", " made-up-secret-value \n"])
def test_a_secret_is_masked_however_it_was_saved(saved):
    redactor = Redactor(lambda: secrets_in({"GH_TOKEN": saved, "EDITOR": "a-long-editor-name"}))
    assert redactor.known("made-up-secret-value, a-long-editor-name") == "[redacted], a-long-editor-name"


def test_a_login_that_a_command_printed_is_masked():
    login, ordinary = f"eyJ{'a' * 20}.eyJ{'b' * 20}.{'c' * 20}", f"task-{'y' * 30} npm_config_offline_mode"
    assert Redactor().output(f'"{login}" glpat-{"x" * 20} {ordinary}') == f'"[redacted]" [redacted] {ordinary}'


def test_a_providers_key_is_a_secret_under_any_name_and_the_path_of_a_key_is_not():
    assert secrets_in({"GATEWAY_KEY": "made-up", "SSH_KEY": "/home/me/.ssh/id", "MONKEY": "business"}) == ["made-up"]
