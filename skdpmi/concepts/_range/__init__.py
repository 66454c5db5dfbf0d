"""What a neuron does besides its peak: the concepts of all inputs on which it is strong.

A neuron is *strong* on its top 3% of inputs. A layer's inputs are cut into *cells*, which all its
neurons share. A concept is a group of cells in which a neuron is often strong.
"""
