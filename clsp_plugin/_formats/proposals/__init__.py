"""Which columns of a table hold the candidates, and in which layout. `choice` is the way in."""
