"""Published ONNX models, from Hugging Face.

python tools/benchmark/onnx_models.py NAME FILE.onnx
"""

import json
import shutil
import sys
from pathlib import Path

# A repository on Hugging Face, and a file in it.
PUBLISHED = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm_int8": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}

if __name__ == "__main__":
    from huggingface_hub import hf_hub_download

    name, path = sys.argv[1], Path(sys.argv[2])
    shutil.copyfile(hf_hub_download(*PUBLISHED[name]), path)
    path.with_suffix(".json").write_text(json.dumps({"fetch": [], "setup": []}))
