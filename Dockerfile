# Two images. docs/docker.md says what each is for, and what has been run.

# Caffe on the GPU: NVIDIA's last published build, for cards up to Turing.
FROM mambaorg/micromamba:2.0.5 AS micromamba
FROM nvcr.io/nvidia/caffe:20.03-py3 AS nvcaffe
# Its Python is 3.6, which runs the layer. The library gets one of its own.
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba
RUN micromamba create --yes --prefix /opt/python --channel conda-forge python=3.14 pip \
    && micromamba clean --all --yes
# No launcher: a build has no driver to try this Caffe with, so its settings are given here.
ENV PATH=$PATH:/opt/python/bin PYTHONPATH=/voxproof/layers${PYTHONPATH:+:$PYTHONPATH} VOXPROOF_PYTHON=/opt/python/bin/python \
    LANG=C.UTF-8 VOXPROOF_CACHE=/voxproof/data/.cache NUMBA_CACHE_DIR=/voxproof/data/.cache/numba
WORKDIR /voxproof
COPY . .
RUN /opt/python/bin/pip install --no-cache-dir --prefer-binary --editable .
VOLUME ["/voxproof/data", "/voxproof/runs", "/voxproof/snapshots"]
CMD ["caffe", "train", "-solver", "prototxt/solver.prototxt", "-gpu", "0"]

# The default: PyTorch on the GPU or the CPU, and BVLC Caffe on the CPU.
FROM python:3.14-slim AS voxproof
# XDG_DATA_HOME puts Caffe where any --user can run it.
ENV XDG_DATA_HOME=/opt VOXPROOF_CACHE=/voxproof/data/.cache NUMBA_CACHE_DIR=/voxproof/data/.cache/numba \
    MPLCONFIGDIR=/voxproof/data/.cache/matplotlib
# PyTorch's Linux wheel brings CUDA and cuDNN; the host needs only the driver. For an older driver or card, name an
# older CUDA, as in --build-arg CUDA=cu126, and uv takes that build from PyTorch's own index.
ARG CUDA
RUN pip install --no-cache-dir uv && uv pip install --no-cache --system ${CUDA:+--torch-backend $CUDA} 'torch>=2.16'
WORKDIR /voxproof
COPY . .
RUN pip install --no-cache-dir --editable '.[cluster]' \
    && XDG_CACHE_HOME=/tmp/downloads voxproof setup \
    && rm -rf /tmp/downloads
VOLUME ["/voxproof/data", "/voxproof/runs", "/voxproof/snapshots"]
CMD ["voxproof", "demo"]
