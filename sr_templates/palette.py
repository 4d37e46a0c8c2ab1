"""Colours, after Okabe and Ito. They differ in lightness too, for colour-blind readers and grey monitors."""

Colour = tuple[int, int, int]

OUTLINE: Colour = (150, 235, 255)
MUSCLE: Colour = (0, 94, 168)
ATROPHY: Colour = (230, 110, 0)
BONE: Colour = (226, 170, 226)
FAT: Colour = (250, 240, 80)

# The four muscles, the scapula and the humerus.
STRUCTURES: list[Colour] = [
    (230, 159, 0),
    (0, 114, 178),
    (0, 158, 115),
    (204, 121, 167),
    (240, 228, 66),
    (86, 180, 233),
]

ANGLE: Colour = (250, 240, 80)
INDEX: Colour = (86, 180, 233)
GAP: Colour = (240, 140, 200)

SHADOW: Colour = (0, 0, 0)
BACKGROUND: Colour = (14, 16, 20)
RULE: Colour = (62, 67, 76)
TEXT: Colour = (242, 243, 245)
QUIET_TEXT: Colour = (172, 178, 188)
CAUTION: Colour = (255, 196, 64)

SOFT_TISSUE_WINDOW_HU = (-160, 240)
