"""COCO's results and instances. Each gives a row for every image, with the image's fields."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._common.errors import InputError
from ..._common.text import described, described_all
from ..._metrics.detection import EXACT_SIZES
from ..column import RowLocator
from .data_file import DataFile
from .json_document import read_document
from .json_records import Record, records_table
from .typed_table import TypedTable


class _Instances(NamedTuple):
    """What a file of instances holds."""

    images: list[Record]  # in the order of their ids
    names: dict[Any, str]  # each category's name, by its id
    annotations: list[Any]


def read_instances(file: DataFile) -> Iterator[TypedTable]:
    """Yield the images of an instances file, with their true boxes."""
    instances = file.parsed_once(_instances)
    yield from _images(file, instances, instances.annotations, "annotations")


def read_results(file: DataFile) -> Iterator[TypedTable]:
    """Yield the images of the truth's instances file, with the detections of a results file."""
    instances = file.truth_file().parsed_once(_instances)
    yield from _images(file, instances, _detections(file, instances), "detections")


def _instances(file: DataFile) -> _Instances:
    document = read_document(file)  # not `parsed_once`, as the callers keep this function's result instead
    try:
        images = sorted(document["images"], key=lambda image: image["id"])
        names = _category_names(document)
        has_unique_ids = len({image["id"] for image in images}) == len(images)
        has_unique_names = len(set(names.values())) == len(names)
        annotations = list(document["annotations"])
    except (KeyError, TypeError):
        raise InputError(
            f"{file.name} is not a file of COCO instances. It needs images that each have an id, categories "
            "that each have an id and a name, and annotations."
        ) from None
    if not (has_unique_ids and has_unique_names):
        raise InputError(f"{file.name} repeats an image's id or a category's name. Give each its own.")
    return _Instances(images, names, annotations)


def _category_names(document: Record) -> dict[Any, str]:
    return {category["id"]: str(category["name"]) for category in document["categories"]}


def _detections(file: DataFile, instances: _Instances) -> list[Any]:
    """Return the items of a results file, which is an array or has one under ``annotations``."""
    document = file.parsed_once(read_document)
    detections = document.get("annotations") if isinstance(document, dict) else document
    if not isinstance(detections, list):
        raise InputError(
            f"{file.name} is no array of detections, and has none under annotations. "
            "Name the results here, and the instances as truth."
        )
    if isinstance(document, dict):
        _check_same_ids(file, document, instances)
    return detections


def _check_same_ids(file: DataFile, document: Record, instances: _Instances) -> None:
    """Refuse results whose own categories or images give an id another meaning than the instances do."""

    def check(key: str, field: str, true_names: dict[Any, Any]) -> None:
        """Check the list under ``key``, whose items are named by ``field``. ``true_names`` is keyed by id."""
        items = document.get(key)
        id_of_name = {str(name): true_id for true_id, name in true_names.items() if name is not None}
        for position, item in enumerate(items if isinstance(items, list) else ()):
            name = str(item[field]) if isinstance(item, dict) and field in item else None
            if name in id_of_name and item.get("id") != id_of_name[name]:
                raise InputError(
                    f"{file.name}: item {position:,} of the {key} (counting from 0) has another id than the "
                    f"instances give that {field}. Write the results with the ids of the instances."
                )

    file_names = {image["id"]: image.get("file_name") for image in instances.images}
    check("categories", field="name", true_names=instances.names)
    check("images", field="file_name", true_names=file_names)


def _images(file: DataFile, instances: _Instances, items: list[Any], column: str) -> Iterator[TypedTable]:
    """Yield one table with a row for each image, whose cell in ``column`` has the image's boxes.

    ``items`` are COCO's annotations or detections, one for each box. A cell is a mapping of parallel lists,
    which is how a user passes an image to the task ``detection``.
    """
    file.location.only_file()  # raises if the path matches several files
    images, names, is_truth = instances.images, instances.names, file.location.is_truth
    keys = ["boxes", EXACT_SIZES, "labels", *(["area", "iscrowd"] if is_truth else ["scores"])]
    boxes_by_id: dict[Any, Record] = {image["id"]: {key: [] for key in keys} for image in images}

    def refusal(position: int, problem: str) -> InputError:
        return InputError(f"{file.name}: item {position:,} of the {column} (counting from 0) {problem}")

    for position, item in enumerate(items):
        try:
            x, y, width, height = map(float, item["bbox"])
            boxes = boxes_by_id.get(item["image_id"])  # of this item's image, so far
            label = names.get(item["category_id"])
            others = (
                [item.get("area", width * height), item.get("iscrowd", 0)] if is_truth else [item["score"]]
            )
        except (KeyError, TypeError, ValueError, OverflowError):
            needed = "image_id, category_id" + ("" if is_truth else ", score")
            problem = f"cannot be read. It needs {needed} and a bbox of x, y, width and height."
            raise refusal(position, problem) from None
        if boxes is None or (is_truth and label is None):
            field = "image_id" if boxes is None else "category_id"
            raise refusal(
                position,
                f"has as its {field} {described(item[field])}, which the instances do not list. "
                "Correct the id, or remove the item. An id in quotes never equals a number.",
            )
        if label is None:  # a detection of a class that the truth lacks
            label = f"unlisted category {described(item['category_id'])}"
        # In the order of `keys`. The task takes a box by its corners.
        values = [[x, y, x + width, y + height], [width, height], label, *others]
        for key, value in zip(keys, values, strict=True):
            boxes[key].append(value)

    # Some detections may be of unlisted categories. If all are, the file more likely uses other ids for them.
    if items and not any(item["category_id"] in names for item in items):
        raise InputError(
            f"{file.name} has no category_id of the instances, which are {described_all(names)}. Use those."
        )
    if images:  # with no table, the caller refuses the file for having no rows
        records = [{**image, column: boxes_by_id[image["id"]]} for image in images]
        locator = RowLocator(lambda row: f"{file.name}, {_image_words(images, row)}", is_partial=True)
        yield records_table(records, locator, file)


def _image_words(images: list[Record], position: int) -> str:
    """Return how a message names an image: by its id only if that is a number, as text may be private."""
    image_id = images[position]["id"]
    if isinstance(image_id, int):
        return f"image {described(image_id)}"
    return f"image {position:,} in the order of the ids (counting from 0)"
