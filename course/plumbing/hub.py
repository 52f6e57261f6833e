"""Keep the Hugging Face libraries from running downloaded code, and from reporting their use."""

import os

# Left to itself, `from_pretrained` unpickles weights and fetches kernels from the hub.
NO_DOWNLOADED_CODE = {"use_safetensors": True, "trust_remote_code": False, "use_kernels": False}


def keep_private() -> None:
    """Call it before loading a model or making a trainer. The user's own settings come first."""
    os.environ.setdefault("USE_HUB_KERNELS", "NO")  # Some hybrid layers would fetch theirs even so.
    if os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1") == "1":
        from huggingface_hub import constants  # It reads the variable only once.

        constants.HF_HUB_DISABLE_TELEMETRY = True
