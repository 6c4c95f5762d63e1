"""What leaves a study for others: sheets to label, bundles, comparisons and sites."""
