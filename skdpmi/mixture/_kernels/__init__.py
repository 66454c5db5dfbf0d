"""The compiled loops. Each works in arrays that its caller allocated.

Short names mean the same in every module:

- ``x`` and ``w``: one neuron's points and their weights, each of shape (n_points,);
- ``stats``: a mixture's sufficient statistics, of shape (max_components, 3);
- ``k``: how many of the first rows of ``stats`` are in use;
- ``i`` counts points, and ``j`` components.
"""
