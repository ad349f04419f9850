from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from augcfg._cli.preview.planes import planes_of
from augcfg._cli.results import apply
from tests.sources.scan_files import AFFINE, LABELS, VOXELS, dicom, nibabel, nifti, plan

FLIP = {"op": "flip", "p": 0.5}


def places(shape, affine):
    """Each voxel's RAS millimetres, as `(i, j, k, 3)`."""
    return nibabel.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))


@pytest.mark.parametrize(
    "steps",
    [
        [{"op": "flip"}, {"op": "random_crop", "size": [8, 9, 10]}, {"op": "orient", "to": "PIR"}],
        [{"op": "resample", "spacing": [0.5, 0.8, 2], "antialias": False}],
        [{"op": "patch", "size": 6, "center": [12, 10, 8], "angle": 20, "tilt": [10, -25], "spacing": 0.9}],
    ],
)
def test_the_affine_written_is_true(cli, steps):
    """Each voxel holds its own place, so the result's must be where its affine says."""
    cli.write("in/a.nii.gz", nifti(places((24, 20, 16), AFFINE).T.astype(np.float32), zipped=True))
    cli("run", cli.config(*steps, input={"color": "unchanged"}), "in", "-o", "out")
    image = nibabel.load("out/a.nii.gz")
    inside = (slice(1, -1),) * 3
    assert_allclose(image.get_fdata()[inside], places(image.shape[:3], image.affine)[inside], atol=1e-3)
    assert_allclose(image.get_qform(), image.affine, atol=1e-3)
    assert image.header.get_xyzt_units()[0] == "mm"


def test_an_nnunet_case_is_one_sample(cli):
    for number in range(2):
        cli.write(f"images/case_{number:04}.nii.gz", nifti(LABELS + number, zipped=True))
    cli.write("labels/case.nii.gz", nifti(LABELS, zipped=True))
    config = cli.config(FLIP, {"op": "random_crop", "size": [4, 4, 4]}, output={"layout": "CHW"})
    command = "run", config, "images", "--masks", "labels", "-o", "out", "--copies", 2, "--seed", 1
    cli(*command)
    assert len(written := cli.files()) == 6
    for copy in range(2):
        mask = nibabel.load(f"out/masks/case_{copy}.nii.gz")
        assert mask.get_data_dtype() == np.uint8
        for number in range(2):
            image = nibabel.load(f"out/images/case_{copy}_{number:04}.nii.gz")
            assert_array_equal(image.get_fdata(), mask.get_fdata() + number)
            assert_array_equal(image.affine, mask.affine)
    cli.write("images/case_0001.nii.gz", nifti(LABELS + 5, zipped=True))
    cli(*command)
    assert {name[-11:] for name, data in cli.files().items() if data != written[name]} == {"0001.nii.gz"}


def test_numbered_patients_stay_apart_and_bad_files_fail_alone(cli):
    for number in range(3):
        cli.write(f"images/p_{number:04}.nii", nifti()[: 600 if number == 2 else None])
        cli.write(f"labels/p_{number:04}.nii.gz", nifti(LABELS, zipped=True))
    result = cli("run", cli.config(FLIP), "images", "--masks", "labels", "-o", "out", status=1)
    assert "p_0002.nii' is cut off" in result.stderr
    assert list(cli.files()) == ["images/p_0000.nii", "images/p_0001.nii", "masks/p_0000.nii.gz", "masks/p_0001.nii.gz"]


def test_labels_among_the_inputs_are_not_taken_for_scans(cli):
    cli.write("set/imagesTr/a_0000.nii", nifti())
    cli.write("set/labelsTr/a.nii", nifti(LABELS))
    assert "--masks" in cli("run", cli.config(FLIP), "set", "-o", "out", status=1).stderr


def test_a_strided_mask_gets_its_own_affine_and_no_orientation_is_made_up(cli):
    cli.write("in/a.nii", nifti())
    cli.write("in/b.nii", nifti(sform_code=0))
    for name in "ab":
        cli.write(f"labels/{name}.nii", nifti(LABELS))
    cli("run", cli.config(targets={"mask": {"stride": 2}}), "in", "--masks", "labels", "-o", "out")
    assert_allclose(nibabel.load("out/masks/a.nii").affine @ [0, 0, 1, 1], AFFINE @ [0.5, 0.5, 2.5, 1])
    header = nibabel.load("out/images/b.nii").header
    assert (header["sform_code"], header["qform_code"], header.get_zooms()) == (0, 0, (0.75, 1, 3))


def test_mixing_is_owned_up_to(cli):
    cli.write("in/a.nii", nifti())
    cli.write("in/b.nii", nifti(-VOXELS))
    assert "no orientation" in cli("run", cli.config({"op": "mixup", "weight": 0.5}), "in", "-o", "out").stderr
    header = nibabel.load("out/a.nii").header
    assert (header["sform_code"], header.get_zooms(), header["descrip"].item()[:5]) == (0, (0.75, 1, 3), b"mixed")


def test_a_distortion_is_owned_up_to(cli):
    cli.write("in/a.nii", nifti())
    assert "no affine describes" in cli("run", cli.config({"op": "elastic"}), "in", "-o", "out").stderr
    image = nibabel.load("out/a.nii")
    assert_allclose(image.affine, AFFINE)
    assert b"approximate" in image.header["descrip"].item()


def test_dicom_becomes_png_or_npy(cli):
    cli.write("in/xray.dcm", dicom(LABELS[0]))
    cli.write("in/ct.dcm", dicom(LABELS[0], RescaleSlope=1, RescaleIntercept=-1024))
    cli("run", cli.config(input={"color": "gray"}), "in", "-o", "out")
    assert_array_equal(cli.pixels("out/xray.png"), LABELS[0])
    assert_array_equal(np.load("out/ct.npy")[..., 0], LABELS[0] - 1024.0)


@pytest.mark.parametrize("steps", [[], [{"op": "flip"}, {"op": "orient", "to": "SAL"}]])
def test_planes_face_as_a_radiologist_expects(steps):
    """The channels hold each voxel's distance to the right, the front and the head."""
    scan = nifti(places((10, 8, 6), AFFINE).T)
    planes, is_oriented = planes_of(apply(plan(*steps, input={"color": "unchanged"}), {"volume": scan}, 0, 0))
    assert is_oriented
    expected = [(1, 0, (18, 7.5)), (2, 0, (8, 7.5)), (2, 1, (8, 18))]
    for plane, (down, across, extent) in zip(planes, expected, strict=True):
        assert (np.diff(plane.pixels[..., down], axis=0) < 0).all()
        assert (np.diff(plane.pixels[..., across], axis=1) < 0).all()
        assert_allclose(plane.extent, extent)


def test_planes_go_through_the_mask_and_show_a_flip():
    lesion = np.zeros_like(LABELS)
    lesion[1, 6, 2] = 1
    plain, flipped = (
        planes_of(apply(plan(*steps), {"volume": nifti(lesion), "mask": lesion}, 0, 0))[0]
        for steps in ([], [{"op": "flip"}])
    )
    for plane in plain:
        assert plane.mask.any()
        assert_array_equal(plane.mask, plane.pixels[..., 0])
    assert_array_equal(flipped[0].mask, plain[0].mask[:, ::-1])


@pytest.mark.parametrize("spacing", [2, [2, 3]])
def test_preview_and_explain_take_steps_in_millimetres(cli, spacing):
    config = cli.config({"op": "resample", "spacing": spacing})
    cli("preview", config, "--copies", 1)
    assert Path("sheet.png").stat().st_size > 10_000
    assert "test chart" in cli("explain", config).output


def test_preview_does_not_burn_out_the_z_scores_of_a_scan_that_fills_its_range(cli):
    np.save("ramp.npy", np.tile(np.linspace(0, 255, 32).astype(np.uint8), (32, 32, 1)))
    cli("preview", cli.config({"op": "z_score"}), "ramp.npy", "--npy", "volume", "--copies", 1)
    sheet = np.asarray(Image.open("sheet.png").convert("L"))
    assert (sheet[len(sheet) // 2 :] == 255).mean() < 0.03
