"""Building blocks that the pages share. Text is always a child or an attribute, never markup."""
