"""Each row's nearest other rows by cosine similarity. `graph.find_graph` chooses the route."""
