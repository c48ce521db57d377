"""What commands and pages say of results, apart from how it is shown."""
