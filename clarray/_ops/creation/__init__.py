"""Making arrays whose elements follow from their positions."""
