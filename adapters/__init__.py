"""Making LoRA adapters: packing, objectives, training, generation and merging."""

import logging
import os

# Where bitsandbytes is installed, peft imports it, and it then fetches code from the Hugging Face hub. This points
# it at a place with none, so that it opens no connection and uses its own.
os.environ.setdefault("LOCAL_KERNELS", f"kernels-community/quantization-bitsandbytes={os.devnull}")
logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
