"""Weather, sunlight, terrain and satellite scenes."""

import numpy as np
from numpy import cos, sin

from benchmarks.programs.catalogue import normal32, program


def terrain(rng, size):
    y, x = np.mgrid[:size, :size] / size
    return 400 * np.sin(9 * x) * np.cos(7 * y) + 900 * x + rng.normal(500, 2, (size, size))


@program(lambda rng: (rng.uniform(30, 112, (721, 720)), rng.uniform(2, 100, (721, 720))))
def heat_index(temperature, humidity):
    """Compute the heat index in Fahrenheit on a forecast grid."""
    t = np.atleast_1d(temperature)
    rh = np.atleast_1d(humidity)
    index = np.full(t.shape, np.nan)
    cold = t <= 40
    if np.any(cold):
        index[cold] = t[cold]
    mild = ~cold & (t < 80)
    if np.any(mild):
        index[mild] = 1.1 * t[mild] - 10.3 + 0.047 * rh[mild]
    hot = np.isnan(index)
    if np.any(hot):
        a, b = t[hot], rh[hot]
        index[hot] = (
            -42.379
            + 2.04901523 * a
            + 10.14333127 * b
            - 0.22475541 * a * b
            - 6.83783e-3 * a**2
            - 5.481717e-2 * b**2
            + 1.22874e-3 * a**2 * b
            + 8.5282e-4 * a * b**2
            - 1.99e-6 * a**2 * b**2
        )
    dry = hot & (rh < 13)
    if np.any(dry):
        index[dry] -= (13 - rh[dry]) / 4 * np.sqrt((17 - np.abs(t[dry] - 95)) / 17)
    return index


def _cosd(degrees):
    return np.cos(np.radians(degrees))


@program(lambda rng: (rng.uniform(5, 120, 262800), rng.uniform(2, 6, 262800), 650.0))
def clear_sky_irradiance(zenith, turbidity, altitude, extraterrestrial=1364.0):
    """Estimate a year of global, direct and diffuse sunlight at two-minute steps."""
    sun = np.maximum(_cosd(zenith), 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        z = np.where(zenith > 90, np.nan, zenith)
        air_mass = np.exp(-altitude / 8434.5) / (_cosd(z) + 0.50572 * (96.07995 - z) ** -1.6364)
        rayleigh, aerosol = np.exp(-altitude / 8000), np.exp(-altitude / 1250)
        depth = (0.0387 + 3.92e-5 * altitude) * (rayleigh + aerosol * (turbidity - 1))
        total = (0.868 + 5.09e-5 * altitude) * extraterrestrial * sun * np.fmax(np.exp(-depth * air_mass), 0)
        direct = (0.664 + 0.163 / rayleigh) * np.exp(-0.09 * air_mass * (turbidity - 1))
        direct = extraterrestrial * np.fmax(direct, 0)
    return total, direct, np.maximum(total - direct * sun, 0)


@program(lambda rng: (terrain(rng, 700), 30.0, 315.0, 45.0))
def hillshade(elevation, cell_size, azimuth, altitude, stretch=True):
    """Shade a digital elevation model."""
    if not 0 <= altitude <= 90:
        raise ValueError("altitude must lie between 0 and 90 degrees")
    north, east = np.gradient(elevation, cell_size)
    slope = np.arctan(np.hypot(east, north))
    aspect = np.arctan2(north, -east)
    zenith, bearing = np.deg2rad(90 - altitude), np.deg2rad(450 - azimuth)
    shade = np.cos(zenith) * np.cos(slope) + np.sin(zenith) * np.sin(slope) * np.cos(bearing - aspect)
    low, high = shade.min(), shade.max()
    if stretch and high - low > 1e-6:
        shade -= low
        shade /= high - low
    return 255 * np.clip(shade, 0, 1)


def _scenes(rng):
    shape = (8, 512, 512)
    red = rng.integers(200, 3000, shape, dtype=np.uint16)
    infrared = rng.integers(1000, 6000, shape, dtype=np.uint16)
    quality = rng.choice(np.array([0, 0, 0, 2, 8, 16], dtype=np.uint8), shape)
    quality[0] = 0
    red[1:, :, :20] = infrared[1:, :, :20] = 0
    return red, infrared, quality


@program(_scenes)
def vegetation_composite(red, infrared, quality):
    """Build a cloud-free NDVI composite from a stack of satellite scenes."""
    red = red.astype("float32") * 1e-4
    infrared = infrared.astype("float32") * 1e-4
    with np.errstate(divide="ignore", invalid="ignore"):
        ndvi = (infrared - red) / (infrared + red)
    ndvi[(quality & 0b11000) != 0] = np.nan
    return np.nanmean(ndvi, axis=0), np.nanmax(ndvi, axis=0)


@program(lambda rng: (rng.uniform(-90, 90, 500000), rng.uniform(-180, 180, 500000), rng.uniform(0, 4000, 500000)))
def geodetic_to_cartesian(latitude, longitude, height, radius=6378137.0, flattening=1 / 298.257223563):
    """Convert positions on an ellipsoid to Earth-centred coordinates, and measure the path through them."""
    if np.any(np.abs(latitude) > 90):
        raise ValueError("a latitude lies beyond a pole")
    latitude, longitude = np.radians(latitude), np.radians(longitude)
    eccentricity2 = flattening * (2 - flattening)
    normal = radius / np.sqrt(1 - eccentricity2 * sin(latitude) ** 2)
    ring = (normal + height) * cos(latitude)
    z = (normal * (1 - eccentricity2) + height) * sin(latitude)
    positions = np.column_stack((ring * cos(longitude), ring * sin(longitude), z))
    return positions, np.linalg.norm(np.diff(positions, axis=0), axis=1).cumsum()


@program(lambda rng: (rng.normal(0, 8, (721, 1440)), rng.normal(0, 8, (721, 1440)), 27800.0))
def wind_diagnostics(u, v, spacing):
    """Derive speed, direction, force class and vorticity from a wind field."""
    speed = np.sqrt(u**2 + v**2)
    direction = np.mod(270 - np.rad2deg(np.arctan2(v, u)), 360)
    force = np.select([speed < 0.5, speed < 8, speed < 17.2], [0, 1, 2], default=3)
    vorticity = np.gradient(v, spacing, axis=1) - np.gradient(u, spacing, axis=0)
    return speed, direction, force, vorticity


def _temperatures(rng):
    field = 280 + normal32(rng, 240, 90, 180, scale=5.0)
    field[:, 40:50, 60:90] = field[::7, :5] = np.nan
    return field, np.linspace(-89, 89, 90)


@program(_temperatures)
def standardized_anomalies(monthly, latitude):
    """Remove the seasonal cycle from a monthly field, and average it over the globe."""
    years = monthly.reshape(-1, 12, *monthly.shape[1:])
    with np.errstate(invalid="ignore"):
        anomaly = ((years - np.nanmean(years, axis=0)) / np.nanstd(years, axis=0, ddof=1)).reshape(monthly.shape)
    return anomaly, np.average(np.nansum(anomaly**2, axis=2), axis=1, weights=cos(np.deg2rad(latitude)))


def _ocean(rng):
    return rng.uniform(30, 38, (40, 180, 180)), rng.uniform(-2, 30, (40, 180, 180)), np.geomspace(5, 5000, 40)


@program(_ocean)
def water_column_mass(salinity, temperature, depth):
    """Integrate a polynomial equation of state down each water column."""
    fresh = np.polyval([1e-4, -9.1e-3, 6.8e-2, 999.84], temperature)
    density = fresh + salinity * np.polyval([7.6e-5, -4.1e-3, 0.824], temperature) - 5.7e-3 * salinity**1.5
    return np.trapezoid(density, depth, axis=0), (np.diff(density, axis=0) < 0).mean(axis=0)
