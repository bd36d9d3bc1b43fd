"""One module per page. Each has `render(context, address) -> Page`."""
