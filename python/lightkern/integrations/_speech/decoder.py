"""pyctcdecode's decoder, saved as lightkern saves any file. Importing this needs pyctcdecode."""

from __future__ import annotations

from pathlib import Path

from pyctcdecode import BeamSearchDecoderCTC

from lightkern._text import FilePath, check_path
from lightkern._writing import replacing
from lightkern.integrations._speech.folder import ALPHABET, MODEL_FOLDER, SETTINGS


class Decoder(BeamSearchDecoderCTC):  # type: ignore[misc]
    def save_to_dir(self, filepath: FilePath) -> None:
        """Make the folder if need be, and replace a decoder of ours that is there."""
        inner = Path(check_path(filepath), MODEL_FOLDER)
        if (inner / "attrs.json").exists() and not (inner / SETTINGS).exists():
            raise FileExistsError(f"{filepath} holds a decoder of KenLM's; choose another folder")
        inner.mkdir(parents=True, exist_ok=True)
        self._language_model.save_to_dir(inner)
        with replacing(Path(filepath, ALPHABET)) as file:
            file.write(self._alphabet.dumps().encode())
