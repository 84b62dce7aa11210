from support.auditing import regraft, without_runtimes

__all__ = ["regraft", "without_runtimes"]
