"""One module per folder of captures: how that framework is instrumented, builds an agent and runs it."""
