"""Write words in each recogniser's format, including the fields that airproof skips."""

from benchmarks.formats.files import (
    format_assemblyai,
    format_aws,
    format_azure,
    format_azure_wrapped,
    format_ctm,
    format_deepgram,
    format_google,
    format_messages,
    format_revai,
    format_speechmatics,
    format_srt,
    format_webvtt,
    format_webvtt_rolling,
    format_whisper,
    format_whisper_cpp,
    format_whisper_segments,
    format_whisperx,
)
from benchmarks.formats.streams import (
    format_assemblyai_streaming,
    format_aws_array,
    format_aws_streaming,
    format_azure_sdk,
    format_deepgram_live,
    format_google_streaming,
    format_revai_streaming,
    format_speechmatics_agent_log,
    format_speechmatics_realtime,
    format_vosk,
)

STREAMED = (
    *(
        format_aws_streaming,
        format_google_streaming,
        format_azure_sdk,
        format_deepgram_live,
        format_assemblyai_streaming,
        format_speechmatics_realtime,
    ),
    *(format_speechmatics_agent_log, format_revai_streaming, format_vosk, format_ctm, format_messages),
)
WORD_TIMED = (
    *(
        format_aws,
        format_google,
        format_azure,
        format_azure_wrapped,
        format_deepgram,
        format_assemblyai,
        format_speechmatics,
        format_revai,
        format_whisper,
        format_whisperx,
        format_whisper_cpp,
    ),
    *(format_aws_array, *STREAMED),
)
CAPTIONS = (format_srt, format_webvtt, format_webvtt_rolling)
ALL = (*WORD_TIMED, format_whisper_segments, *CAPTIONS)
