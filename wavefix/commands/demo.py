"""`wavefix demo`."""

from wavefix.terminal import require_extra


def demo() -> None:
    """Simulate a site, train on it, and follow a walk through the real daemon and an embedded broker."""
    require_extra("demo", "demo")
    from wavefix.demo.story import run_demo

    run_demo()
