"""The LightRNN language model. The public name is `lightkern.LightRNN`."""
