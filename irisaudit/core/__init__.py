"""What every layer shares: records, the selection, errors and the wording of messages."""
