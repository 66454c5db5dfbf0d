"""Use an installed skdpmi on a stored profile: without torch, as a server, and as a splitter."""

import re
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import skdpmi

WITHOUT_TORCH = """
import sys

class NoTorch:
    def find_spec(self, name, *_):
        if name.partition(".")[0] in ("torch", "transformers"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, NoTorch())
import skdpmi.report
result = skdpmi.load_profile(sys.argv[1])
assert "verdict" in str(skdpmi.report.show_neuron(result, "0:0"))
"""

folder = sys.argv[1]
subprocess.run([sys.executable, "-c", WITHOUT_TORCH, folder], check=True)

command = [sys.executable, "-m", "skdpmi", "serve", folder, "--port", "0"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        address = re.search(r"http\S+", server.stdout.readline())[0]
        assert b"Try your own text" in build_opener(ProxyHandler({})).open(address).read()
    finally:
        server.terminate()

result = skdpmi.load_profile(folder)
extractor = skdpmi.TextActivationExtractor(
    result.manifest["model"], site=["mlp_in", "mlp_pre"], layers=[0], rows="inputs"
)
X = extractor.transform(["A new text."])
assert (result.splitter("0:7").transform(X).sum(axis=1) == X[result.scores.index[7]]).all()
