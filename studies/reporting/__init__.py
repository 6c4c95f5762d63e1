"""From a store to a report, by the same road for every protocol."""
