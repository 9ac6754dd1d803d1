# /// script
# dependencies = ["transformers", "torch", "av", "piper-tts", "fastapi", "uvicorn", "python-multipart"]
# ///
"""An OpenAI-compatible audio endpoint on this machine's CPU: Whisper hears, and Piper speaks.

Models come from Hugging Face at their first use. Piper is under the GPL, and runs apart from ork.
"""

import functools
import io
import os
import wave

import av
import numpy
import uvicorn
from fastapi import Body, FastAPI, Form, HTTPException, Response, UploadFile
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from transformers import pipeline

USUAL_VOICE = "en_US-ljspeech-medium"

app = FastAPI()


@functools.cache
def whisper():
    return pipeline("automatic-speech-recognition", f"openai/whisper-{os.environ.get('WHISPER_MODEL', 'small')}")


def samples(file):
    resampler = av.AudioResampler("flt", "mono", 16_000)
    try:
        frames = [part for frame in av.open(file, "r").decode(audio=0) for part in resampler.resample(frame)]
    except (av.FFmpegError, IndexError) as error:
        raise HTTPException(400, "the file holds no audio") from error
    return numpy.concatenate([frame.to_ndarray()[0] for frame in frames])


@functools.cache
def piper(name):
    if name.count("-") != 2:
        raise HTTPException(400, f"a voice is named like {USUAL_VOICE}")
    locale, speaker, quality = name.split("-")
    path = f"{locale.split('_')[0]}/{locale}/{speaker}/{quality}/{name}.onnx"
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", file) for file in (path, f"{path}.json")))


@app.post("/v1/audio/transcriptions")
def transcribe(file: UploadFile, language: str | None = Form(None), prompt: str | None = Form(None)):
    hints = {"language": language}
    if prompt:
        hints["prompt_ids"] = whisper().tokenizer.get_prompt_ids(prompt, return_tensors="pt")
    # Without timestamps, Whisper hears only the first 30 seconds.
    return {"text": whisper()(samples(file.file), return_timestamps=True, generate_kwargs=hints)["text"]}


@app.post("/v1/audio/speech")
def speak(input: str = Body(), voice: str = Body()):
    audio = io.BytesIO()
    speaker = piper(USUAL_VOICE if voice == "alloy" else voice)
    with wave.open(audio, "wb") as file:
        speaker.synthesize_wav(input, file)
    return Response(audio.getvalue(), media_type="audio/wav")


uvicorn.run(app, host="127.0.0.1", port=int(os.environ.get("PORT", "8178")))
