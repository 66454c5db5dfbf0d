"""One pass over a corpus: its steps, its checkpoint and its workers.

A ``Schedule`` cuts the corpus into steps. A ``Pass`` runs one step through the model and hands it
to the measurements, whose parts collect in a ``Tally``. A ``Job`` runs all steps, here or on a
cluster, saves the tally in a ``Checkpoint`` now and then, and at last turns it into the contents
of a profile.
"""
