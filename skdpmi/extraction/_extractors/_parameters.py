"""The documentation of the parameters that several extractors share."""

PARAMETERS = """\
layers : int or sequence of int, default=None
    Block indices, negative from the end. By default all.
capture : {"output", "input"}, default="output"
    Which side of a module path or glob to read.
call : int, default=None
    Which call to read, of a module that runs several times in a pass.
rows : {"neurons", "inputs"}, default="neurons"
    The frame's rows: neurons for a scorer, inputs for a selector or a classifier.
pooling : {None, "mean", "max", "first", "last"}, default=None
    ``None`` makes each token or position an observation. Otherwise there is exactly one for
    each input, in order, and ``max_observations`` does not apply.
column : str, default=None
    The column that holds the inputs, in a table, a file or a data set. By default ``"text"``, or
    else ``"messages"``, ``"input_ids"``, ``"image"`` or another usual name.
keep : str or list of str, default=None
    Other columns of the corpus, which ``origins`` then gives for each observation.
max_documents : int, default=None
    Read no more inputs than these. By default all, but 100,000 of a streamed data set.
neurons_per_layer : int, default=None
    Keep a random sample of each site's neurons.
batch_size : int, default=32
    Most inputs in a forward pass. It changes results only by rounding.
device : str or torch.device, default=None
    By default, where the model is. A loaded model that is elsewhere is copied, not moved.
dtype : str or torch.dtype, default=None
    By default a loaded model's own, and float32 for a name.
cache_dir : path, default=None
    Keep results in this folder, keyed by the model, the sites and the inputs.
random_state : int, default=0
    Seeds the samples of observations and of neurons.
verbose : bool, default=False
    Show a progress bar."""

HUB_PARAMETERS = """\
revision : str, default=None
    A branch, tag or commit of a model on the hub.
trust_remote_code : bool, default=False
    Let a model's repository run its own code.
allow_pickle : bool, default=False
    Accept a checkpoint that has only pickled weights (``pytorch_model.bin``).
device_map : str or dict, default=None
    Spread a model that is given by name over several devices and the disk, as in transformers'
    ``from_pretrained``: ``"auto"``, or a device for each module.
max_memory : dict, default=None
    With ``device_map``, the most to use of each device, as in ``{0: "20GiB", "cpu": "60GiB"}``.
offload_folder : path, default=None
    With ``device_map``, where weights go that fit on no device."""
