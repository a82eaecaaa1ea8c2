from the_loop.integrations.shared.pace import Pace


def test_forty_requests_that_fail_together_pause_github_no_longer_than_one_would():
    outage, limit = Pace("GitHub"), Pace("GitHub")
    for _ in range(40):
        outage.failed("GitHub answers 503.")
        limit.limited({}, None)
    assert 0 < outage.wait() < 2 and 50 < limit.wait() < 61
