"""From files, tables, streams, chats and image folders to documents. Internal.

It knows no model.
"""

from ._chats import Chat, Message, reworded
from ._compression import format_suffix, open_text
from ._documents import (
    DEFAULT_COLUMN,
    MASK,
    Kept,
    TokenIds,
    batch_error,
    is_id_batch,
    is_id_row,
    unpacked,
)
from ._folders import visible_files
from ._image_files import list_images, read_image
from ._opening import TOKENS, Corpus, open_corpus
from ._separator import SEPARATORS, sniff_separator, split_cells
from ._tables import Given, open_dataset
from ._text_files import read_texts
