"""Reading PyTorch traces, beside HolisticTraceAnalysis, which gets an environment of its own."""

import gzip
import subprocess
import sys

from harness import BINARY, compare, least_peak, report, speedup
from support import DEPS

PEER = """
import sys
from hta.trace_analysis import TraceAnalysis
TraceAnalysis(trace_dir=sys.argv[1]).get_temporal_breakdown(visualize=False)
"""


def install_peer():
    """Without JupyterLab, which it asks for and does not need."""
    python = DEPS / "hta" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", DEPS / "hta"], check=True)
    install = [python, "-m", "pip", "install", "--quiet", "--no-warn-conflicts"]
    subprocess.run(
        [*install, "networkx", "pandas<3", "plotly", "pydot", "pyyaml", "psutil"], check=True
    )
    subprocess.run([*install, "--no-deps", "HolisticTraceAnalysis==0.5.0"], check=True)
    return python


def write_job(directory, text, ranks):
    """gzip allows several members, so only the start, which has the rank, is packed anew."""
    head, rest = text.split(b'"traceEvents"')
    assert b'"rank": 0, "world_size": 2' in head
    events = gzip.compress(b'"traceEvents"' + rest, 1)
    directory.mkdir()
    for rank in range(ranks):
        info = f'"rank": {rank}, "world_size": {ranks}'.encode()
        own = gzip.compress(head.replace(b'"rank": 0, "world_size": 2', info))
        (directory / f"{rank}.json.gz").write_bytes(own + events)
    return [BINARY, "ranks", "--threads=1", directory]


def benchmark(work, corpus):
    public = corpus / "chrome" / "public"
    folder = public / "df_index_resolver"
    ours = [BINARY, "ranks", "--expect-ranks=0", folder]
    ours, peer = compare(ours, [install_peer(), "-c", PEER, folder])
    what = "a PyTorch trace of 54 MB, in gzip: device time"
    speedup(what, ours, "HolisticTraceAnalysis", peer, 20)
    share = ours.megabytes / peer.megabytes
    report(f"{what}: memory", f"{share:.3f} of the peer's", "0.1", share <= 0.1)

    text = gzip.decompress((public / "nccl_parser_config" / "nccl_data.json.gz").read_bytes())
    few, many = (least_peak(write_job(work / str(ranks), text, ranks)) for ranks in (4, 32))
    figure = f"{many:.1f} MB against {few:.1f} MB"
    report("32 PyTorch traces beside 4", figure, "no growth", many <= few * 1.1)
