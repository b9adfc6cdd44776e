"""What can go wrong with a ledger."""


class LedgerError(Exception):
    """The base of the ledger's errors."""


class Rejected(LedgerError):
    """Bytes break one of the ledger's rules. The reason is one of a fixed few, so it can label a counter."""


class StoreError(LedgerError):
    """A replica's file cannot be read or written."""


class NoLedger(LedgerError):
    """A folder or file does not hold what was asked for."""


class RuleError(LedgerError):
    """A committee rule is missing, or gave an answer that no chain can follow."""


def require(condition: object, reason: str) -> None:
    """Reject unless the condition holds."""
    if not condition:
        raise Rejected(reason)
