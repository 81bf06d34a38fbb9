"""The `independent` method: each person decoded alone, as careful top-down tools do."""
