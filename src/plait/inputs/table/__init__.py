"""Table columns: numbers and categories."""
