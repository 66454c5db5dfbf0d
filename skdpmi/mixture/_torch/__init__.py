"""The kernels again, on batches of neurons in torch. Each module mirrors one in ``_kernels``.

Short names mean the same in every module:

- ``x`` and ``w``: the points and their weights, each of shape (n_rows, n_points);
- ``powers``: w, w x, w x**2 and so on, of shape (n_rows, n_points, degree + 1);
- ``stats``: the mixtures' sufficient statistics, of shape (n_rows, width, 3);
- ``k``: each row's number of components, of shape (n_rows,). The rest of its ``stats`` is 0.

``a.where(condition, b)`` is ``a`` where the condition holds, and ``b`` elsewhere.
"""
