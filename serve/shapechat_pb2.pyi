from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class File(_message.Message):
    __slots__ = ("name", "data", "side_files")
    class SideFilesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    SIDE_FILES_FIELD_NUMBER: _ClassVar[int]
    name: str
    data: bytes
    side_files: _containers.ScalarMap[str, bytes]
    def __init__(self, name: _Optional[str] = ..., data: _Optional[bytes] = ..., side_files: _Optional[_Mapping[str, bytes]] = ...) -> None: ...

class Points(_message.Message):
    __slots__ = ("values", "channels")
    VALUES_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    channels: int
    def __init__(self, values: _Optional[_Iterable[float]] = ..., channels: _Optional[int] = ...) -> None: ...

class Shape(_message.Message):
    __slots__ = ("file", "points", "handle", "up", "units", "gripper")
    FILE_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    UP_FIELD_NUMBER: _ClassVar[int]
    UNITS_FIELD_NUMBER: _ClassVar[int]
    GRIPPER_FIELD_NUMBER: _ClassVar[int]
    file: File
    points: Points
    handle: str
    up: str
    units: str
    gripper: float
    def __init__(self, file: _Optional[_Union[File, _Mapping]] = ..., points: _Optional[_Union[Points, _Mapping]] = ..., handle: _Optional[str] = ..., up: _Optional[str] = ..., units: _Optional[str] = ..., gripper: _Optional[float] = ...) -> None: ...

class UploadPiece(_message.Message):
    __slots__ = ("name", "data", "up", "units", "gripper")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    UP_FIELD_NUMBER: _ClassVar[int]
    UNITS_FIELD_NUMBER: _ClassVar[int]
    GRIPPER_FIELD_NUMBER: _ClassVar[int]
    name: str
    data: bytes
    up: str
    units: str
    gripper: float
    def __init__(self, name: _Optional[str] = ..., data: _Optional[bytes] = ..., up: _Optional[str] = ..., units: _Optional[str] = ..., gripper: _Optional[float] = ...) -> None: ...

class Handle(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class Exchange(_message.Message):
    __slots__ = ("question", "answer")
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    question: str
    answer: str
    def __init__(self, question: _Optional[str] = ..., answer: _Optional[str] = ...) -> None: ...

class ChatRequest(_message.Message):
    __slots__ = ("shape", "question", "history", "labels", "max_tokens", "reasoning", "max_reasoning_tokens", "system", "temperature", "top_p", "seed", "hint", "stop", "schema")
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    REASONING_FIELD_NUMBER: _ClassVar[int]
    MAX_REASONING_TOKENS_FIELD_NUMBER: _ClassVar[int]
    SYSTEM_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_FIELD_NUMBER: _ClassVar[int]
    TOP_P_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    HINT_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_FIELD_NUMBER: _ClassVar[int]
    shape: Shape
    question: str
    history: _containers.RepeatedCompositeFieldContainer[Exchange]
    labels: _containers.RepeatedScalarFieldContainer[str]
    max_tokens: int
    reasoning: bool
    max_reasoning_tokens: int
    system: str
    temperature: float
    top_p: float
    seed: int
    hint: str
    stop: _containers.RepeatedScalarFieldContainer[str]
    schema: str
    def __init__(self, shape: _Optional[_Union[Shape, _Mapping]] = ..., question: _Optional[str] = ..., history: _Optional[_Iterable[_Union[Exchange, _Mapping]]] = ..., labels: _Optional[_Iterable[str]] = ..., max_tokens: _Optional[int] = ..., reasoning: _Optional[bool] = ..., max_reasoning_tokens: _Optional[int] = ..., system: _Optional[str] = ..., temperature: _Optional[float] = ..., top_p: _Optional[float] = ..., seed: _Optional[int] = ..., hint: _Optional[str] = ..., stop: _Optional[_Iterable[str]] = ..., schema: _Optional[str] = ...) -> None: ...

class DescribeRequest(_message.Message):
    __slots__ = ("shape", "labels", "hint")
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    HINT_FIELD_NUMBER: _ClassVar[int]
    shape: Shape
    labels: _containers.RepeatedScalarFieldContainer[str]
    hint: str
    def __init__(self, shape: _Optional[_Union[Shape, _Mapping]] = ..., labels: _Optional[_Iterable[str]] = ..., hint: _Optional[str] = ...) -> None: ...

class Candidate(_message.Message):
    __slots__ = ("label", "probability")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    label: str
    probability: float
    def __init__(self, label: _Optional[str] = ..., probability: _Optional[float] = ...) -> None: ...

class Joint(_message.Message):
    __slots__ = ("type", "axis", "origin")
    TYPE_FIELD_NUMBER: _ClassVar[int]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    type: str
    axis: _containers.RepeatedScalarFieldContainer[float]
    origin: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, type: _Optional[str] = ..., axis: _Optional[_Iterable[float]] = ..., origin: _Optional[_Iterable[float]] = ...) -> None: ...

class Part(_message.Message):
    __slots__ = ("name", "box", "score", "joint")
    NAME_FIELD_NUMBER: _ClassVar[int]
    BOX_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    JOINT_FIELD_NUMBER: _ClassVar[int]
    name: str
    box: _containers.RepeatedScalarFieldContainer[float]
    score: float
    joint: Joint
    def __init__(self, name: _Optional[str] = ..., box: _Optional[_Iterable[float]] = ..., score: _Optional[float] = ..., joint: _Optional[_Union[Joint, _Mapping]] = ...) -> None: ...

class Measurements(_message.Message):
    __slots__ = ("size_m", "oriented_size_m", "volume_l", "capacity_l", "center_of_mass", "tipping_degrees")
    SIZE_M_FIELD_NUMBER: _ClassVar[int]
    ORIENTED_SIZE_M_FIELD_NUMBER: _ClassVar[int]
    VOLUME_L_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_L_FIELD_NUMBER: _ClassVar[int]
    CENTER_OF_MASS_FIELD_NUMBER: _ClassVar[int]
    TIPPING_DEGREES_FIELD_NUMBER: _ClassVar[int]
    size_m: _containers.RepeatedScalarFieldContainer[float]
    oriented_size_m: _containers.RepeatedScalarFieldContainer[float]
    volume_l: float
    capacity_l: float
    center_of_mass: _containers.RepeatedScalarFieldContainer[float]
    tipping_degrees: float
    def __init__(self, size_m: _Optional[_Iterable[float]] = ..., oriented_size_m: _Optional[_Iterable[float]] = ..., volume_l: _Optional[float] = ..., capacity_l: _Optional[float] = ..., center_of_mass: _Optional[_Iterable[float]] = ..., tipping_degrees: _Optional[float] = ...) -> None: ...

class Grasp(_message.Message):
    __slots__ = ("contacts", "approach", "width_m", "score")
    class Point(_message.Message):
        __slots__ = ("xyz",)
        XYZ_FIELD_NUMBER: _ClassVar[int]
        xyz: _containers.RepeatedScalarFieldContainer[float]
        def __init__(self, xyz: _Optional[_Iterable[float]] = ...) -> None: ...
    CONTACTS_FIELD_NUMBER: _ClassVar[int]
    APPROACH_FIELD_NUMBER: _ClassVar[int]
    WIDTH_M_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    contacts: _containers.RepeatedCompositeFieldContainer[Grasp.Point]
    approach: _containers.RepeatedScalarFieldContainer[float]
    width_m: float
    score: float
    def __init__(self, contacts: _Optional[_Iterable[_Union[Grasp.Point, _Mapping]]] = ..., approach: _Optional[_Iterable[float]] = ..., width_m: _Optional[float] = ..., score: _Optional[float] = ...) -> None: ...

class Usage(_message.Message):
    __slots__ = ("prompt_tokens", "completion_tokens")
    PROMPT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    COMPLETION_TOKENS_FIELD_NUMBER: _ClassVar[int]
    prompt_tokens: int
    completion_tokens: int
    def __init__(self, prompt_tokens: _Optional[int] = ..., completion_tokens: _Optional[int] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("answer", "reasoning", "candidates", "parts", "token_ids", "usage", "finish_reason", "tags", "up", "units", "measurements", "grasps", "notes")
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    REASONING_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    TOKEN_IDS_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    FINISH_REASON_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    UP_FIELD_NUMBER: _ClassVar[int]
    UNITS_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    GRASPS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    answer: str
    reasoning: str
    candidates: _containers.RepeatedCompositeFieldContainer[Candidate]
    parts: _containers.RepeatedCompositeFieldContainer[Part]
    token_ids: _containers.RepeatedScalarFieldContainer[int]
    usage: Usage
    finish_reason: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    up: str
    units: str
    measurements: Measurements
    grasps: _containers.RepeatedCompositeFieldContainer[Grasp]
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, answer: _Optional[str] = ..., reasoning: _Optional[str] = ..., candidates: _Optional[_Iterable[_Union[Candidate, _Mapping]]] = ..., parts: _Optional[_Iterable[_Union[Part, _Mapping]]] = ..., token_ids: _Optional[_Iterable[int]] = ..., usage: _Optional[_Union[Usage, _Mapping]] = ..., finish_reason: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ..., up: _Optional[str] = ..., units: _Optional[str] = ..., measurements: _Optional[_Union[Measurements, _Mapping]] = ..., grasps: _Optional[_Iterable[_Union[Grasp, _Mapping]]] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class Observation(_message.Message):
    __slots__ = ("candidates", "parts", "tags", "up", "units", "measurements", "grasps", "notes")
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    UP_FIELD_NUMBER: _ClassVar[int]
    UNITS_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    GRASPS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    candidates: _containers.RepeatedCompositeFieldContainer[Candidate]
    parts: _containers.RepeatedCompositeFieldContainer[Part]
    tags: _containers.RepeatedScalarFieldContainer[str]
    up: str
    units: str
    measurements: Measurements
    grasps: _containers.RepeatedCompositeFieldContainer[Grasp]
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, candidates: _Optional[_Iterable[_Union[Candidate, _Mapping]]] = ..., parts: _Optional[_Iterable[_Union[Part, _Mapping]]] = ..., tags: _Optional[_Iterable[str]] = ..., up: _Optional[str] = ..., units: _Optional[str] = ..., measurements: _Optional[_Union[Measurements, _Mapping]] = ..., grasps: _Optional[_Iterable[_Union[Grasp, _Mapping]]] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class ChatEvent(_message.Message):
    __slots__ = ("reasoning", "answer", "reply")
    REASONING_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    REPLY_FIELD_NUMBER: _ClassVar[int]
    reasoning: str
    answer: str
    reply: Reply
    def __init__(self, reasoning: _Optional[str] = ..., answer: _Optional[str] = ..., reply: _Optional[_Union[Reply, _Mapping]] = ...) -> None: ...

class EmbedRequest(_message.Message):
    __slots__ = ("shapes", "texts")
    SHAPES_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    shapes: _containers.RepeatedCompositeFieldContainer[Shape]
    texts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, shapes: _Optional[_Iterable[_Union[Shape, _Mapping]]] = ..., texts: _Optional[_Iterable[str]] = ...) -> None: ...

class Embeddings(_message.Message):
    __slots__ = ("vectors",)
    class Vector(_message.Message):
        __slots__ = ("values",)
        VALUES_FIELD_NUMBER: _ClassVar[int]
        values: _containers.RepeatedScalarFieldContainer[float]
        def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...
    VECTORS_FIELD_NUMBER: _ClassVar[int]
    vectors: _containers.RepeatedCompositeFieldContainer[Embeddings.Vector]
    def __init__(self, vectors: _Optional[_Iterable[_Union[Embeddings.Vector, _Mapping]]] = ...) -> None: ...

class InfoRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ModelInfo(_message.Message):
    __slots__ = ("name", "engine", "dtype", "context", "points", "prefix_length", "embedding_width", "labels", "formats", "view_points", "groups", "group_size")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    PREFIX_LENGTH_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_WIDTH_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    FORMATS_FIELD_NUMBER: _ClassVar[int]
    VIEW_POINTS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    GROUP_SIZE_FIELD_NUMBER: _ClassVar[int]
    name: str
    engine: str
    dtype: str
    context: int
    points: int
    prefix_length: int
    embedding_width: int
    labels: _containers.RepeatedScalarFieldContainer[str]
    formats: _containers.RepeatedScalarFieldContainer[str]
    view_points: int
    groups: int
    group_size: int
    def __init__(self, name: _Optional[str] = ..., engine: _Optional[str] = ..., dtype: _Optional[str] = ..., context: _Optional[int] = ..., points: _Optional[int] = ..., prefix_length: _Optional[int] = ..., embedding_width: _Optional[int] = ..., labels: _Optional[_Iterable[str]] = ..., formats: _Optional[_Iterable[str]] = ..., view_points: _Optional[int] = ..., groups: _Optional[int] = ..., group_size: _Optional[int] = ...) -> None: ...
