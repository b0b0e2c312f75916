"""Group metrics, disparities, proxies and mitigation."""
