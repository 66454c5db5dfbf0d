"""Tiny random models of many architectures, and where their authors' names put each site.

skdpmi finds sites from what a model does. This oracle goes only by the names of its modules.
"""

import re
from dataclasses import dataclass, field

import torch

WIDTH, HIDDEN, N_LAYERS = 32, 56, 4

# Each configuration takes those of these that it has.
TINY = {
    **dict.fromkeys(["hidden_size", "d_model", "dim", "emb_dim", "embedding_size"], WIDTH),
    **dict.fromkeys(["word_embed_proj_dim", "attention_hidden_size", "lru_width"], WIDTH),
    **dict.fromkeys(["intermediate_size", "ffn_dim", "d_ff", "d_inner", "n_inner"], HIDDEN),
    **dict.fromkeys(["encoder_ffn_dim", "decoder_ffn_dim", "hidden_dim", "dff"], HIDDEN),
    **dict.fromkeys(["ffn_hidden_size", "mlp_dim"], HIDDEN),
    **dict.fromkeys(["num_hidden_layers", "decoder_layers", "num_decoder_layers"], N_LAYERS),
    **dict.fromkeys(["num_attention_heads", "num_key_value_heads", "decoder_attention_heads"], 2),
    **dict.fromkeys(["head_dim", "d_kv", "d_head", "v_head_dim"], 16),
    **dict.fromkeys(["rotary_dim", "kv_lora_rank", "q_lora_rank"], 8),
    **dict.fromkeys(["num_experts", "num_local_experts", "n_routed_experts"], 4),
    **dict.fromkeys(["n_group", "topk_group", "pad_token_id"], 1),
    **dict.fromkeys(["num_experts_per_tok", "eos_token_id", "sep_token_id"], 2),
    **dict.fromkeys(["bos_token_id", "cls_token_id", "first_k_dense_replace"], 0),
    "moe_intermediate_size": 24,
    "shared_expert_intermediate_size": 40,
    "vocab_size": 300,
    "initializer_range": 0.2,
    "image_size": 64,
}

UP = (
    r"gate_proj|gate_up_proj|fc1|fc_in|c_fc|dense_h_to_4h|intermediate\.dense|wi_0|wi|Wi|lin1|w1"
    r"|layer_1|linear1|dense1|pwconv1|ffn\.0|mlp\.0|feed_forward\.key|fc1_g|weights_in|block\.3"
    r"|intermediate\.conv1d|input_linear"
)
DOWN = (
    r"down_proj|fc2|fc_out|mlp\.c_proj|dense_4h_to_h|(?<!attention\.)output\.dense|wo|mlp\.Wo|lin2"
    r"|w2|layer_2|linear2|dense2|pwconv2|ffn\.2|mlp\.3|feed_forward\.value|weights_out"
    r"|block\.5|^output\.conv1d|output_linear"
)
NONLINEARITY = r"(mlp|ffn|feed_forward|output)\.(act|act_fn|activation_fn|intermediate_act_fn)"
MIXTURE = r"^(mlp|block_sparse_moe|feed_forward)"


@dataclass(frozen=True)
class Architecture:
    library: str
    name: str
    kind: str = "text"
    options: dict = field(default_factory=dict)
    blocks: str = r"(Layer|Block)$"  # their classes
    tower: str = ""
    mlp: str = "dense"  # or "experts", or "none"
    up: str = UP
    down: str = DOWN
    nonlinearity: str = NONLINEARITY
    size: int = 64  # of an image
    n_leading: int = 0  # tokens before an image's patches
    n_trailing: int = 0
    channels_first: tuple[str, ...] = ()  # the aliases that lie so

    def build(self):
        torch.manual_seed(0)
        return BUILDERS[self.library](self).eval()

    def sites(self, model):
        """For each block, the module and side of each alias that it has."""
        tower = model.get_submodule(self.tower)
        found = {p: m for p, m in tower.named_modules() if re.search(self.blocks, type(m).__name__)}
        listed = [path for path in found if re.search(r"\d$|attention$|MBconv$", path)]
        outermost = [p for p in listed if not any(p.startswith(f"{other}.") for other in listed)]
        return [self._block_sites(found[path]) for path in outermost]

    def _block_sites(self, block):
        def named(pattern):
            wanted = re.compile(rf"(^|\.)({pattern})$")
            return next((m for path, m in block.named_modules() if wanted.search(path)), None)

        sites = {"residual": (block, "output")}
        if self.mlp == "experts" and named("experts|router") is not None:
            mixture = named(MIXTURE)
            return sites | {"mlp_in": (mixture, "input"), "mlp_out": (mixture, "output")}
        up, down = named(self.up) or named("up_proj"), named(self.down)
        if self.mlp == "none" or up is None or down is None:
            return sites
        nonlinearity = named(self.nonlinearity)
        return sites | {
            "mlp_in": (up, "input"),
            "mlp_pre": (up, "output") if nonlinearity is None else (nonlinearity, "input"),
            "mlp_post": (down, "input"),
            "mlp_out": (down, "output"),
        }


def tiny_config(name, **options):
    """Return a model type's configuration, with the sizes of ``TINY`` and then ``options``."""
    import transformers

    default = transformers.CONFIG_MAPPING[name]()
    stored = vars(default)
    renamed = {default.attribute_map.get(key, key): value for key, value in TINY.items()}
    sizes = {key: value for key, value in renamed.items() if key in stored}
    return transformers.AutoConfig.for_model(name, **sizes | options)


def _transformers(architecture):
    import transformers

    options = dict(architecture.options)
    for tower in ("text_config", "vision_config"):
        if tower in options:
            options[tower] = tiny_config(options[tower]).to_dict()
    return transformers.AutoModel.from_config(tiny_config(architecture.name, **options))


def _timm(architecture):
    import timm

    return timm.create_model(architecture.name, **architecture.options)


def _torchvision(architecture):
    from torchvision import models

    if hasattr(models, architecture.name) and architecture.name[0].isupper():
        return getattr(models, architecture.name)(**architecture.options)
    return models.get_model(architecture.name, **architecture.options)


BUILDERS = {"transformers": _transformers, "timm": _timm, "torchvision": _torchvision}
ALL = ("mlp_in", "mlp_pre", "mlp_post", "mlp_out", "residual")


def _text(names, **details):
    return [Architecture("transformers", name, **details) for name in names.split()]


def _image(library, names, **details):
    return [Architecture(library, name, "image", **details) for name in names.split()]


def _convolutional(library, names, blocks, **details):
    return _image(library, names, blocks=blocks, mlp="none", channels_first=ALL, **details)


def _hybrid(*kinds, **options):
    return {"layer_types": [*kinds] * (N_LAYERS // len(kinds)), **options}


LINEAR_HEADS = {"linear_num_key_heads": 2, "linear_num_value_heads": 2}
MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 8, "mamba_chunk_size": 8}
LATENT = {"qk_rope_head_dim": 16, "qk_nope_head_dim": 16}
CLIP = {"text_config": "clip_text_model", "vision_config": "clip_vision_model"}
GEMMA = {"text_config": "gemma3_text", "vision_config": "siglip_vision_model"}
STAGES = {"depths": [2, 2], "num_heads": [2, 2], "embed_dim": 24, "window_size": 4}
PYRAMID = {
    "hidden_sizes": [8, 16, 24, 32],
    "num_attention_heads": [1, 1, 2, 2],
    "depths": [1, 2] * 2,
}
CONV_STAGES = {"hidden_sizes": [8, 16, 24, 32], "depths": [1, 2, 1, 2]}
VIT = {"img_size": 64, "depth": 3}

ZOO = [
    *_text("gpt2 gpt_neox gptj opt bloom mpt falcon phi xglm biogpt gpt_bigcode"),
    *_text("openai-gpt", nonlinearity="none"),  # all its blocks share one
    *_text("llama mistral qwen2 qwen3 gemma gemma2 gemma3_text olmo olmo2 granite cohere"),
    *_text(
        "stablelm starcoder2 smollm3 helium nemotron persimmon bitnet arcee apertus ctrl exaone4"
    ),
    *_text("phi3 glm glm4 modernbert"),
    *_text("bert roberta xlm-roberta distilbert electra deberta deberta-v2 mpnet roformer"),
    *_text("megatron-bert ernie fnet convbert nystromformer big_bird xlnet"),
    *_text("longformer", options={"attention_window": 4}),
    *_text("gpt_neo", options={"attention_types": [[["global", "local"], 2]]}),
    *_text("codegen", options={"n_head": 4}),
    *_text("t5 mt5 bart mbart pegasus marian m2m_100", tower="encoder"),
    *_text("mixtral qwen2_moe qwen3_moe olmoe granitemoe gpt_oss phimoe glm4_moe", mlp="experts"),
    *_text("llama4_text", mlp="experts", options={"intermediate_size_mlp": 40}),
    *_text("deepseek_v2 deepseek_v3", mlp="experts", options=LATENT),
    *_text("mamba falcon_mamba", mlp="none"),
    *_text("mamba2", mlp="none", options={"num_heads": 4, "n_groups": 1, "chunk_size": 8}),
    *_text("rwkv"),
    *_text("recurrent_gemma"),
    *_text("lfm2", options=_hybrid("conv", "full_attention", block_auto_adjust_ff_dim=False)),
    *_text("qwen3_5_text", options=_hybrid("linear_attention", "full_attention", **LINEAR_HEADS)),
    *_text(
        "qwen3_next",
        mlp="experts",
        options=_hybrid("linear_attention", "full_attention", **LINEAR_HEADS),
    ),
    *_text("falcon_h1", options={"mamba_d_ssm": 64, "mlp_multipliers": [2.0, 3.0], **MAMBA}),
    *_text("bamba", options={"attn_layer_indices": [1], **MAMBA}),
    *_text(
        "jamba",
        mlp="experts",
        options={"attn_layer_period": 2, "attn_layer_offset": 1, "use_mamba_kernels": False},
    ),
    *_text("clip", tower="text_model", options=CLIP),
    *_text("gemma3", tower="language_model", options=GEMMA | {"mm_tokens_per_image": 4}),
    *_image("transformers", "clip", tower="vision_model", options=CLIP, n_leading=1),
    *_image("transformers", "vit beit dinov2 data2vec-vision vit_msn", n_leading=1),
    *_image("transformers", "deit", n_leading=2),
    *_image("transformers", "siglip_vision_model ijepa"),
    *_image("transformers", "dinov2_with_registers", n_leading=5),
    *_image("transformers", "yolos", options={"image_size": (64, 64)}, n_leading=1, n_trailing=100),
    *_image("transformers", "swin swinv2", options=STAGES),
    *_image("transformers", "sam_vision_model", options={"window_size": 3}),
    *_image("transformers", "segformer", options=PYRAMID),
    *_image("transformers", "convnext convnextv2", options=CONV_STAGES, channels_first=ALL[4:]),
    *_image(
        "transformers",
        "poolformer",
        options=CONV_STAGES,
        up="conv1",
        down="conv2",
        channels_first=ALL,
    ),
    *_convolutional("transformers", "resnet", "BottleNeckLayer", options=CONV_STAGES),
    *_convolutional("transformers", "regnet", "RegNetYLayer", options=CONV_STAGES),
    *_convolutional("transformers", "mobilenet_v2", "InvertedResidual"),
    *_image("timm", "vit_tiny_patch16_224 deit3_small_patch16_224", options=VIT, n_leading=1),
    *_image(
        "timm", "eva02_tiny_patch14_224", options={"img_size": 56, "depth": 3}, size=56, n_leading=1
    ),
    *_image("timm", "swin_tiny_patch4_window7_224", options=STAGES | {"img_size": 64}),
    *_image(
        "timm",
        "mixer_s32_224",
        options={"img_size": 64},
        up=r"mlp_channels\.fc1",
        down=r"mlp_channels\.fc2",
    ),
    *_image("timm", "convnext_atto poolformer_s12", channels_first=ALL),
    *_image("timm", "pvt_v2_b0"),
    *_convolutional("timm", "resnet10t seresnet18 regnety_002", "Bottleneck|BasicBlock"),
    *_convolutional("timm", "test_efficientnet", "Residual$|DepthwiseSeparableConv"),
    *_convolutional("timm", "test_nfnet", "NormFreeBlock"),
    *_convolutional("timm", "ghostnet_050", "GhostBottleneck"),
    *_convolutional("torchvision", "resnet18 resnext50_32x4d", "Bottleneck|BasicBlock"),
    *_convolutional("torchvision", "efficientnet_b0", "MBConv"),
    *_convolutional(
        "torchvision", "mobilenet_v2 mobilenet_v3_small mnasnet0_5", "InvertedResidual"
    ),
    *_convolutional("torchvision", "shufflenet_v2_x0_5", "InvertedResidual"),
    *_convolutional("torchvision", "regnet_y_400mf", "ResBottleneckBlock"),
    *_convolutional("torchvision", "squeezenet1_1", "Fire"),
    *_image("torchvision", "convnext_tiny", channels_first=ALL[4:]),
    *_image(
        "torchvision",
        "SwinTransformer",
        options=STAGES | {"patch_size": [4, 4], "window_size": [4, 4]},
    ),
    *_image(
        "torchvision",
        "VisionTransformer",
        options={"image_size": 64, "patch_size": 16, "num_layers": 3, "num_heads": 2}
        | {"hidden_dim": WIDTH, "mlp_dim": HIDDEN},
        n_leading=1,
    ),
]
