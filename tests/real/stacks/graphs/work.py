"""Classifies the karate club, finds its communities, and draws the model with Graphviz."""

import community
import igraph
import networkx
import rustworkx
import torch
import torchviz
from torch_geometric.datasets import KarateClub
from torch_geometric.nn import GCN

torch.manual_seed(0)
club = KarateClub()[0]
model = GCN(34, 16, 2, 4)
optimizer = torch.optim.Adam(model.parameters(), 0.05)
for _ in range(50):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(club.x, club.edge_index), club.y)
    loss.backward()
    optimizer.step()
assert loss < 0.3
graph = networkx.karate_club_graph()
assert len(set(community.best_partition(graph).values())) > 1
assert igraph.Graph.from_networkx(graph).diameter() == 5
assert rustworkx.is_connected(rustworkx.networkx_converter(graph))
assert torchviz.make_dot(loss).pipe(format="png").startswith(b"\x89PNG")
