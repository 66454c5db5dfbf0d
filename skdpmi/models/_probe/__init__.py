"""Run a model once on made-up inputs, and work out its blocks, MLPs and positions.

Module names differ between architectures, so none is trusted. Instead:

1. ``_towers`` chooses the part of the model that takes the inputs, and ``_survey`` runs it.
2. ``_graph`` records that pass as a graph of ``_nodes``, with the help of ``_operations``.
   ``_places`` follows which input and position each element belongs to.
3. ``_blocks`` finds the repeated blocks in the graph. In each, ``_chains`` finds the projections
   that form an MLP, and ``_mlp`` the modules at which a hook can read it.
4. The result is an ``_anatomy``. ``_arrangement`` tells from it how a tensor's axes are laid out.

``_experts`` uses the same recorder during real passes, to read the experts of a mixture.
"""
