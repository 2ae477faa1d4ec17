"""Tiny acoustic models in the layouts of the Montreal Forced Aligner."""

import io
import json
import zipfile

TOPOLOGY = "<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State>"
VERSION_1_YAML = "version: 0.9.0\nfeatures: mfcc+deltas\nphones: [NO,\n  A]\n"
VERSION_3_METADATA = {
    "version": "3.1.0",
    "phones": ["NO", "A"],
    "phone_mapping": {"<eps>": 0, "sil": 1, "spn": 2, "NO": 3, "A": 4},
    "features": {
        "type": "mfcc",
        "use_energy": True,
        "dither": 0.0,
        "uses_splices": False,
        "use_pitch": False,
    },
    "silence_probability": 0.2,
    "initial_silence_probability": 0.3,
    "final_silence_correction": 0.99,
    "final_non_silence_correction": None,
}


def make_model_files(num_phones, feature_dim, metadata):
    """Returns the files of a model with one pdf. `metadata` is the text of meta.yaml or a JSON object."""
    phones = range(1, num_phones + 1)
    model = (
        f"<TransitionModel> <Topology> <TopologyEntry> <ForPhones> {' '.join(map(str, phones))} </ForPhones> "
        f"{TOPOLOGY} </TopologyEntry> </Topology> <Triples> {num_phones} "
        f"{' '.join(f'{phone} 0 0' for phone in phones)} </Triples> "
        f"<LogProbs> [ 0{' -0.7' * 2 * num_phones} ]\n"
        f"</LogProbs> </TransitionModel> <DIMENSION> {feature_dim} <NUMPDFS> 1 <DiagGMM> <WEIGHTS> [ 1 ]\n"
        f"<MEANS_INVVARS> [{' 0' * feature_dim} ]\n<INV_VARS> [{' 1' * feature_dim} ]\n</DiagGMM>\n"
    )
    files = {"final.mdl": model, "tree": "ContextDependency 1 0 ToPdf CE 0 EndContextDependency "}
    return files | (
        {"meta.yaml": metadata} if isinstance(metadata, str) else {"meta.json": json.dumps(metadata)}
    )


def encode_zip(files, prefix="model/", compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(prefix + name), content, compression)
    return buffer.getvalue()
