"""Other people's average class accuracies, on other data. Nothing here was measured by voxproof.

The paper is Y. Yoshiyasu, E. Yoshida, S. Pirk and L. Guibas, "3D Convolutional Neural Networks by Modal Fusion". Its
CAD figures are for ModelNet40, rescaled by hand, and its scans are the 243 real ones of Qi et al. (2016).
"""

SCAN_CLASSES = "bathtub bed bench chair cup desk dresser monitor night_stand sofa table toilet"
TABLE_1 = {
    net: dict(zip(SCAN_CLASSES.split(), (percent / 100 for percent in row), strict=True))
    for net, row in (
        ("mvcnn", (100, 100, 95, 82, 0, 88, 75, 93, 14, 69, 39, 65)),
        ("fusion-views-metric", (86, 100, 100, 71, 89, 69, 25, 91, 81, 73, 94, 100)),
    )
}
ON_CAD = {
    "views-i": 0.875,
    "views-n": 0.880,
    "views-h-metric": 0.905,
    "views-d": 0.876,
    "views-s": 0.829,
    "views-nh-metric": 0.9125,
    "views-nh-conv3-metric": 0.9112,
    "views-nh-fc1-metric": 0.9237,
    "views-nh-bilinear-metric": 0.9113,
    "voxnet-12": 0.831,
    "fusion-volume-metric": 0.898,
    "mvcnn": 0.901,
    "fusion-views-metric": 0.933,
}
ON_SCANS = {"mvcnn": 0.68, "fusion-views-metric": 0.82}
TABLE_4 = {
    "D2": (0.280, 0.411),
    "3D Zernike": (0.348, 0.455),
    "spherical harmonics": (0.640, 0.705),
    "mvcnn": (0.900, 0.923),
}
"""Without and with size pruning."""
