"""Exports architectures that came after the rules were written: export_unseen.py OUT_DIR [NAME...].

The folders are laid out as export_corpus.py's are.
"""

import sys

import timm
import torch
import torchvision
import transformers as hf

from export_corpus import (
    IMAGE_AXES,
    TOKEN_AXES,
    VOCAB,
    Adapter,
    Spec,
    by_keyword,
    images,
    main,
    tokens,
)

BATCH = {0: "batch"}
SMALL = {"hidden_size": 96, "num_attention_heads": 4, "intermediate_size": 192}


def yolos() -> Spec:
    """A detection transformer that resizes its position table to the image."""
    config = hf.YolosConfig(image_size=[96, 128], num_detection_tokens=10, **SMALL)
    outputs = ["logits", "pred_boxes"]
    model = by_keyword(hf.YolosForObjectDetection(config), ["pixel_values"], outputs)
    samples = images((2, 96, 128), (1, 128, 160))
    return Spec(model, samples, outputs, {"image": IMAGE_AXES}, "torchscript", 14)


def fcos() -> Spec:
    """An anchor-free detector's feature pyramid and heads."""
    backbone = torchvision.models.detection.backbone_utils.resnet_fpn_backbone(
        backbone_name="resnet18", weights=None, returned_layers=[2, 3, 4]
    )
    model = Adapter(
        torchvision.models.detection.FCOS(backbone, num_classes=5, anchor_generator=_anchors()),
        lambda m, x: tuple(m.head(list(m.backbone(x).values())).values()),
    )
    samples = images((2, 96, 128), (1, 128, 160))
    outputs = ["classes", "boxes", "centers"]
    return Spec(model, samples, outputs, {"image": IMAGE_AXES}, "torchscript", 16)


def _anchors() -> torch.nn.Module:
    sizes = ((8,), (16,), (32,), (64,))
    return torchvision.models.detection.anchor_utils.AnchorGenerator(sizes, ((1.0,),) * 4)


def diffusion_unet() -> Spec:
    """Stable Diffusion's denoiser, with cross-attention."""
    from diffusers.models.unets.unet_2d_condition import UNet2DConditionModel

    unet = UNet2DConditionModel(block_out_channels=(32, 64, 64, 64), cross_attention_dim=48)
    samples = [
        {
            "latent": torch.randn(n, 4, h, w),
            "timestep": torch.rand(n) * 10,
            "text": torch.randn(n, length, 48),
        }
        for n, h, w, length in [(2, 16, 16, 7), (1, 24, 32, 11)]
    ]
    axes = {"latent": IMAGE_AXES, "timestep": BATCH, "text": TOKEN_AXES}
    model = Adapter(unet, lambda m, *inputs: m(*inputs).sample)
    return Spec(model, samples, ["noise"], axes, "torchscript", 14)


def whisper() -> Spec:
    """Speech to text: encoder and decoder in one graph."""
    config = hf.WhisperConfig(
        vocab_size=VOCAB, d_model=96, encoder_ffn_dim=192, decoder_ffn_dim=192,
        max_source_positions=100, pad_token_id=0, bos_token_id=1, eos_token_id=2,
        decoder_start_token_id=1, use_cache=False,
    )  # fmt: skip
    samples = [
        {"input_features": torch.randn(n, 80, 200), "decoder_input_ids": tokens(n, k)["input_ids"]}
        for n, k in [(2, 9), (1, 14)]
    ]
    model = by_keyword(hf.WhisperForConditionalGeneration(config), list(samples[0]), ["logits"])
    axes = {"input_features": BATCH, "decoder_input_ids": TOKEN_AXES}
    return Spec(model, samples, ["logits"], axes, "dynamo", 18, {"optimize": False})


def wav2vec2() -> Spec:
    """Speech recognition from raw samples."""
    config = hf.Wav2Vec2Config(conv_dim=(32,) * 7, **SMALL)
    samples = [{"input_values": torch.randn(n, k)} for n, k in [(2, 8000), (1, 12345)]]
    model = by_keyword(hf.Wav2Vec2ForCTC(config), ["input_values"], ["logits"])
    return Spec(model, samples, ["logits"], {"input_values": TOKEN_AXES}, "dynamo", 18)


def deberta() -> Spec:
    """Disentangled attention with relative positions."""
    config = hf.DebertaV2Config(
        vocab_size=VOCAB, num_hidden_layers=6, relative_attention=True, position_buckets=32,
        pos_att_type=["p2c", "c2p"], share_att_key=True, position_biased_input=False, **SMALL,
    )  # fmt: skip
    samples = [tokens(2, 16), tokens(3, 37)]
    model = by_keyword(hf.DebertaV2Model(config), list(samples[0]), ["last_hidden_state"])
    return Spec(
        model, samples, ["hidden"], dict.fromkeys(samples[0], TOKEN_AXES), "torchscript", 14
    )


def segformer() -> Spec:
    """Segmentation on images of any size."""
    model = by_keyword(
        hf.SegformerForSemanticSegmentation(hf.SegformerConfig()), ["pixel_values"], ["logits"]
    )
    samples = images((2, 64, 96), (1, 128, 160))
    return Spec(model, samples, ["logits"], {"image": IMAGE_AXES}, "torchscript", 14)


def convnext() -> Spec:
    """Switches between channels first and last in each block."""
    model = timm.create_model("convnextv2_atto", num_classes=100)
    samples = images((2, 96, 96), (1, 128, 160))
    return Spec(model, samples, ["logits"], {"image": IMAGE_AXES}, "torchscript", 17)


def mobilevit() -> Spec:
    """Unfolds feature maps into patches and back."""
    model = timm.create_model("mobilevit_xxs", num_classes=100)
    samples = images((2, 128, 128), (1, 128, 128))
    return Spec(model, samples, ["logits"], {"image": BATCH}, "dynamo", 18, {"optimize": False})


def clip_text_fp16() -> Spec:
    """Weights and activations in float16."""
    config = hf.CLIPTextConfig(
        vocab_size=VOCAB,
        num_hidden_layers=4,
        bos_token_id=1,
        eos_token_id=2,
        attn_implementation="eager",
        **SMALL,
    )
    samples = [{"input_ids": tokens(n, k)["input_ids"]} for n, k in [(2, 16), (3, 37)]]
    outputs = ["last_hidden_state", "pooler_output"]
    model = by_keyword(hf.CLIPTextModel(config).half(), ["input_ids"], outputs)
    return Spec(model, samples, outputs, {"input_ids": TOKEN_AXES}, "torchscript", 17)


def shufflenet() -> Spec:
    """Channel shuffles and splits. quantize.py makes a quantized model of it."""
    model = torchvision.models.shufflenet_v2_x0_5(num_classes=100)
    samples = images((2, 128, 128), (1, 128, 128))
    return Spec(model, samples, ["logits"], {"image": BATCH}, "torchscript", 13)


if __name__ == "__main__":
    detectors, speech = [yolos, fcos], [whisper, wav2vec2]
    others = [diffusion_unet, deberta, segformer, convnext, mobilevit, clip_text_fp16, shufflenet]
    sys.exit(main([*detectors, *speech, *others]))
