"""Profile an encoder's latents in place of a site's neurons.

``_autoencoders`` and ``_loading`` know the libraries of published autoencoders. ``_site_encoders``
gives each site its encoder, which ``_encoding`` calls and ``_signature`` tells from others.
"""
