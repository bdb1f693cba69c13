"""Takes the camera once around the scene, and saves the frames as orbit.gif."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import warpforth as wf

draw = wf.load(Path(__file__).with_name("ray-marcher.forth"))

count = int(sys.argv[1]) if len(sys.argv) > 1 else 60
image, frames, seconds = np.empty((270, 480, 3), np.float32), [], 0.0
for angle in np.linspace(0, 2 * np.pi, count, endpoint=False):
    seconds += draw(image, angle).seconds
    frames.append(Image.fromarray(np.rint(255 * image).astype(np.uint8)))

frames[0].save("orbit.gif", save_all=True, append_images=frames[1:], duration=50, loop=0)
print(f"{count} frames, at {seconds / count * 1e3:.1f} ms each")
